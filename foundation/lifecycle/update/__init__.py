"""`update`: newer templates and skills, merged with the person's edits."""
