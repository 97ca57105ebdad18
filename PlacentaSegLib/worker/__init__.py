"""A long-lived child process that runs the library for an application that must not wait for it."""
