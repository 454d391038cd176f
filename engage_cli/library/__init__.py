"""Every command as a function. `engage_cli` gives them by name, and `cli` is thin over them.

Heavy imports stay inside the functions, since `engage --help` imports these modules.
"""
