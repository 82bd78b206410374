defmodule Bench.Writes do
  @moduledoc """
  Times one write a tick to each of many loopback sockets, with `:gen_tcp` and with `:socket`. It
  prints a line of a name and microseconds for each.
  """

  @loopback %{family: :inet, addr: {127, 0, 0, 1}, port: 0}
  @rounds 30
  @tick_ms 100

  @spec run(pos_integer(), pos_integer()) :: :ok
  def run(count, bytes) do
    for module <- [:gen_tcp, :socket] do
      task = Task.async(fn -> time(module, count, :binary.copy("x", bytes)) end)
      IO.puts("#{module} #{Task.await(task, :infinity)}")
    end

    :ok
  end

  defp time(module, count, frame) do
    {:ok, listening} = :socket.open(:inet, :stream)
    :ok = :socket.bind(listening, @loopback)
    :ok = :socket.listen(listening)
    {:ok, address} = :socket.sockname(listening)
    pairs = for _ <- 1..count, do: {connect(module, address), :socket.accept(listening)}
    times = for _ <- 1..@rounds, do: tick(module, pairs, frame)
    for {socket, {:ok, reader}} <- pairs, do: {module.close(socket), :socket.close(reader)}
    Enum.at(Enum.sort(times), div(@rounds, 2)) / count
  end

  defp tick(module, pairs, frame) do
    Process.sleep(@tick_ms)
    write = fn {socket, _reader} -> :ok = module.send(socket, frame) end
    {us, :ok} = :timer.tc(fn -> Enum.each(pairs, write) end)
    for {_socket, {:ok, reader}} <- pairs, do: {:ok, _} = :socket.recv(reader, byte_size(frame))
    us
  end

  defp connect(:gen_tcp, address) do
    {:ok, socket} = :gen_tcp.connect(address.addr, address.port, active: false, nodelay: true)
    socket
  end

  defp connect(:socket, address) do
    {:ok, socket} = :socket.open(:inet, :stream)
    :ok = :socket.setopt(socket, {:tcp, :nodelay}, true)
    :ok = :socket.connect(socket, address)
    socket
  end
end
