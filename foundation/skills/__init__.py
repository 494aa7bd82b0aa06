"""Skills: finding, checking and trusting them, and turning a contract into a plan."""
