import torch
import torch.distributed as dist


def main():
    dist.init_process_group("gloo")
    peak = torch.full((4,), dist.get_rank() + 1.0)
    operator = dist.ReduceOp.MAX if dist.get_rank() == 0 else dist.ReduceOp.SUM
    dist.all_reduce(peak, op=operator)  # expect: collective-arg-mismatch
    print(peak.mean().item())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
