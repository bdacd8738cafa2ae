"""Evaluating an expression for many ads at once.

The many are called slots here, and the one ad on the other side of the match the job. Numbers go
through numpy. Anything else goes through the plain evaluator, once for each distinct input, so the
results are the plain evaluator's.
"""
