"""Where a side's records come from: connections, uploads, and the originals that are kept of them."""
