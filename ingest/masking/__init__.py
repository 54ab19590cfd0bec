"""Finding credentials in text, and hiding them."""
