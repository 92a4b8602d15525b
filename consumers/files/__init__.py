"""Files and mailboxes as streams of messages, and predictions as files."""
