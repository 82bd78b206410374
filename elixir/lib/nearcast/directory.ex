defmodule Nearcast.Directory do
  @moduledoc false
  # Finds the scene that holds a cid. Each node lists the entities of its own scenes.

  alias Nearcast.Scene.Ticker

  @spec create() :: atom()
  def create, do: :ets.new(__MODULE__, [:named_table, :public, read_concurrency: true])

  @spec add(Nearcast.cid()) :: true
  def add(cid), do: :ets.insert(__MODULE__, {cid, self()})

  @spec remove(Nearcast.cid()) :: true
  def remove(cid), do: :ets.delete_object(__MODULE__, {cid, self()})

  @spec forget(pid()) :: true
  def forget(ticker), do: :ets.match_delete(__MODULE__, {:_, ticker})

  @doc "Makes a call to the ticker of the scene that holds `cid`, on whichever node that is."
  @spec call(Nearcast.cid(), term()) :: term()
  def call(cid, request) do
    with {:error, :not_found} <- call_here(cid, request) do
      # :pg knows where a body was a moment ago, which is nearly always the answer.
      likely = Enum.map(:pg.get_members(Nearcast.Groups, {:body, cid}), &node/1)

      Enum.reduce_while(Enum.uniq(likely ++ Node.list()) -- [node()], {:error, :not_found}, fn
        node, _ ->
          result = call_there(node, cid, request)
          {if(result == {:error, :not_found}, do: :cont, else: :halt), result}
      end)
    end
  end

  @spec call_here(Nearcast.cid(), term()) :: term()
  def call_here(cid, request) do
    case :ets.lookup(__MODULE__, cid) do
      [{_, ticker}] -> Ticker.call(ticker, request)
      [] -> {:error, :not_found}
    end
  end

  defp call_there(node, cid, request) do
    :erpc.call(node, __MODULE__, :call_here, [cid, request], 3000)
  catch
    :error, {:erpc, :timeout} -> {:error, :timeout}
    # That node is down, or does not run Nearcast.
    :error, _ -> {:error, :not_found}
  end
end
