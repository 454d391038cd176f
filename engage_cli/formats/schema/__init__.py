"""The shape of every record, declared once. mypy checks the code by it, and msgspec the input.

Records stay plain dicts, so they are written as JSON and handed to callers as they are.
"""
