"""The built-in functions, one family to a module, and the registry that finds them."""
