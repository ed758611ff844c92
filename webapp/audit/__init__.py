"""Who viewed, changed and saved what: apart from the application's log, which names no patient."""
