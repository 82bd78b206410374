defmodule Nearcast.Gate.Ledger do
  @moduledoc false
  # What a classic client still waits for, and whom it has in view. That dialect cannot say "forget
  # everything", so when a scene is lost or left, the gate undoes it piece by piece.

  @opaque t :: {:queue.queue(integer()), %{Nearcast.cid() => []}}

  @spec new() :: t()
  def new, do: {:queue.new(), %{}}

  @spec asked(t(), integer()) :: t()
  def asked({ids, seen}, id), do: {:queue.in(id, ids), seen}

  @spec told(t(), non_neg_integer(), [Nearcast.cid()], [Nearcast.cid()]) :: t()
  def told({ids, seen}, 0, entered, left),
    do: {ids, Enum.reduce(entered, Map.drop(seen, left), &Map.put(&2, &1, []))}

  def told({ids, seen}, answered, entered, left),
    do: told({:queue.drop(ids), seen}, answered - 1, entered, left)

  @spec outstanding(t()) :: {[integer()], [Nearcast.cid()]}
  def outstanding({ids, seen}), do: {:queue.to_list(ids), Map.keys(seen)}
end
