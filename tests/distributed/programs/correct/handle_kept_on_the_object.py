import torch
import torch.distributed as dist


class Overlap:
    def start(self, tensor):
        self.tensor = tensor
        self.work = dist.all_reduce(tensor, async_op=True)

    def finish(self):
        self.work.wait()
        return self.tensor


def main():
    dist.init_process_group("gloo")
    overlap = Overlap()
    overlap.start(torch.tensor(2.0))
    print(overlap.finish().item())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
