"""Bytes, folders, archives, tables and images: reading them as people save them, and writing them back."""
