"""CSS and JavaScript, installed as `webapp.static`."""
