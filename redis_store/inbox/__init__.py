"""The inbox: publishing requests, answering them and waiting for their outcome."""
