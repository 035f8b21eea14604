"""From patterns to a calibrated warning: selection, the model, alarms and evaluation."""
