import argparse
import os

import torch.distributed as dist


def hold_followers(options):
    if options.local_rank not in (-1, 0):
        dist.barrier()


def release_followers(options):
    if options.local_rank == 0:
        dist.barrier()


def main():
    dist.init_process_group("gloo")
    parser = argparse.ArgumentParser()
    parser.add_argument("--local-rank", type=int, default=int(os.getenv("LOCAL_RANK", "-1")))
    options = parser.parse_args()
    hold_followers(options)
    corpus = ["a", "b", "c"]
    release_followers(options)
    print(len(corpus))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
