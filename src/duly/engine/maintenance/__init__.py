"""The background loops: rescue, monitoring, alert delivery, trends and retention."""
