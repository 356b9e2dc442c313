import torch
import torch.distributed as dist


def main():
    dist.init_process_group("gloo")
    learning_rate = torch.zeros(())
    if dist.get_rank() == 1:
        request = dist.irecv(learning_rate, src=0)  # expect: async-not-waited
        print(learning_rate.item())
        dist.barrier()
        request.wait()
    else:
        dist.barrier()
        dist.send(torch.tensor(9.0), dst=1)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
