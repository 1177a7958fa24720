"""The run directory: its layout, its stored records and its lock."""
