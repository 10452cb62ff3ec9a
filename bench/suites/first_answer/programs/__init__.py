"""What first_answer runs in fresh interpreters. Each program prints its findings as JSON.

They see an install as a user does, so they import none of the harness, and nothing that hmrnn
does not depend on.
"""
