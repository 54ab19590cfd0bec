"""The log's one way in (`sink`), its writer and its reader."""
