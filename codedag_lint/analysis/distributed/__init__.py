"""Which torch.distributed APIs a program uses, and what each of them does."""
