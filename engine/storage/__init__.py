"""Where tables come from and go to: Parquet and CSV files, and Arrow data in memory."""
