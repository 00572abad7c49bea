"""Pictures and pages that show what a merge did."""
