import torch
import torch.distributed as dist


def main():
    dist.init_process_group("gloo")
    vocabulary = torch.arange(6.0) if dist.get_rank() == 0 else torch.empty(1)
    dist.broadcast(vocabulary, src=0)  # expect: shape-mismatch
    print(vocabulary.numel())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
