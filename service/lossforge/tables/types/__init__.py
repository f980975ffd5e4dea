"""Cells to values: numbers and dates as people write them, type inference at upload, and parsing by fields."""
