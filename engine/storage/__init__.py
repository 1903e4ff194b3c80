"""Where tables come from: Parquet files, and Arrow data in memory."""
