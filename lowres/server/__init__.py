"""An HTTP server for runs and bundles, with the LibreTranslate API and a correction page."""
