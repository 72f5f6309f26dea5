"""Turn staged rows into the records to compare: filtered, keyed and rolled up."""
