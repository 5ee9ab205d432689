"""What every layer uses: file trees, names, limits, errors, locks and user folders."""
