"""Evaluating one job's expressions against many slots at once.

Numbers go through numpy. Anything else goes through the plain evaluator, once for each distinct
input, so the results are the plain evaluator's.
"""
