"""Follow each difference from batch to batch: new, still open or resolved."""
