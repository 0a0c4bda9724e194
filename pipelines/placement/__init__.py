"""Where arrays live: kept on a device, spread over several, and within their memory."""
