"""From a Python function to a script for the kernel language.

`statements` and `expressions` interpret the function's syntax tree once. What is known while tracing is computed by
Python, and what depends on the item becomes a `Value`, whose operations `script` records. `flow` turns branches and
loops on such values into the language's own, and passes whatever they change through variables.
"""
