"""A person's own chat account, over the HTTP calls that the site's page makes."""
