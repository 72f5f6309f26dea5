"""What each asset is doing, in order, for whoever watches a run."""

DOING = {
    "staged_sources": "Reading both sides",
    "normalized_datasets": "Building compare IDs",
    "base_diffs": "Matching keys",
    "rule_diffs": "Evaluating rules",
    "generated_outputs": "Writing the output",
    "difference_history": "Comparing with earlier batches",
}
