import torch
import torch.distributed as dist


def share_rate(rate):
    dist.broadcast(rate, src=0)


def sum_loss(loss):
    dist.all_reduce(loss)


def end_epoch(coordinator, rate, loss):
    if coordinator:
        sum_loss(loss)  # expect: collective-order-mismatch
        rate *= 0.5
        share_rate(rate)
    else:
        share_rate(rate)
        sum_loss(loss)


def main():
    dist.init_process_group("gloo")
    end_epoch(dist.get_rank() == 0, torch.tensor(0.1), torch.tensor(2.0))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
