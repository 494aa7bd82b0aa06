"""The connector `caldav`."""
