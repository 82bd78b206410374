defmodule Bench.Calls do
  @moduledoc """
  Times `Nearcast.CoordinateSystem` from Elixir, at the density of `field`. It prints a line of a
  name and a number for each figure.
  """

  alias Nearcast.CoordinateSystem

  @radius 5000
  @in_view 50
  @sample 10_000
  @rounds 9

  @doc "Microseconds for each call, with `count` items."
  @spec run(Nearcast.Engine.backend(), pos_integer()) :: :ok
  def run(backend, count) do
    :rand.seed(:exsss, 1)
    side = @radius * :math.sqrt(count * :math.pi() / @in_view)
    {:ok, system} = CoordinateSystem.new_system(count, 100, backend: backend)
    places = for _ <- 1..count, do: {side * :rand.uniform(), side * :rand.uniform(), 90.0}
    chosen = Enum.take_random(Enum.with_index(places, &add(system, &2, &1)), @sample)
    query = fn {item, _place}, _round -> near(system, item) end

    update = fn {item, {x, y, z}}, round ->
      {:ok, _} = CoordinateSystem.update_item_from_system(system, item, {x + 60 * round, y, z})
    end

    for {name, readers, call} <- [
          {:call, 1, fn _item, _round -> {:ok, _} = CoordinateSystem.count_items(system) end},
          {:update, 1, update},
          {:query, 1, query},
          {:query_by_two, 2, query}
        ],
        do: IO.puts("#{name} #{time(chosen, readers, call)}")

    :ok
  end

  defp add(system, cid, place) do
    {:ok, item} = CoordinateSystem.add_item_to_system(system, cid, place)
    {item, place}
  end

  defp near(system, item),
    do: {:ok, _} = CoordinateSystem.get_cids_within_distance_from_system(system, item, @radius)

  # The median round, as wall time for each call that any of the callers made.
  defp time(items, callers, call) do
    rounds = fn ->
      for round <- 1..@rounds,
          do: elem(:timer.tc(fn -> Enum.each(items, &call.(&1, round)) end), 0)
    end

    times = Enum.concat(Task.await_many(for(_ <- 1..callers, do: Task.async(rounds)), :infinity))
    Enum.at(Enum.sort(times), div(length(times), 2)) / length(items) / callers
  end
end
