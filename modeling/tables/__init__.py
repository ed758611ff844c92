"""The one reader and writer of tables."""

from modeling.tables.table import Table, read_table
from modeling.tables.writing import check_output, write_table

__all__ = ["Table", "check_output", "read_table", "write_table"]
