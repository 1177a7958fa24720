"""Recipes: the schema, the loader and automatic values."""
