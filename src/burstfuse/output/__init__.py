"""From linear pixels to pictures, files and the report."""
