from pathlib import Path

import torch.distributed as dist


class LeaderFirst:
    def __init__(self, position):
        self.leads = position in (-1, 0)

    def __enter__(self):
        if not self.leads:
            dist.barrier()

    def __exit__(self, *error):
        if self.leads:
            dist.barrier()


def main():
    dist.init_process_group("gloo")
    cache = Path("vocabulary.txt")
    with LeaderFirst(dist.get_rank()):
        if not cache.exists():
            cache.write_text("tokens")
        print(cache.read_text())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
