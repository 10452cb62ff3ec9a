"""What enters and leaves each chunk of a long sequence, so that chunks can be swept side by side.

transfers.py      from each chunk's transfer matrix, which always works
speculation.py    from a short burn-in, checked afterwards, which is quicker if the chain forgets
"""
