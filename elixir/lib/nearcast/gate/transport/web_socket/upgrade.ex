defmodule Nearcast.Gate.Transport.WebSocket.Upgrade do
  @moduledoc false
  # The HTTP request that opens a WebSocket (RFC 6455, section 4.2).

  @guid "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

  @spec answer(binary(), [String.t()] | nil) :: {:ok | {:error, atom()}, iodata()}
  def answer(request, origins) do
    with {:ok, {:http_request, :GET, _path, {1, 1}}, rest} <-
           :erlang.decode_packet(:http_bin, request, []),
         %{"upgrade" => upgrade, "sec-websocket-key" => key, "sec-websocket-version" => "13"} =
           headers <- headers(rest, %{}),
         "websocket" <- String.downcase(upgrade, :ascii) do
      if allowed?(headers["origin"], headers["host"], origins) do
        accept = Base.encode64(:crypto.hash(:sha, key <> @guid))
        headers = "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: #{accept}"
        {:ok, "HTTP/1.1 101 Switching Protocols\r\n#{headers}\r\n\r\n"}
      else
        {{:error, :origin_not_allowed}, refusal("403 Forbidden")}
      end
    else
      _ -> {{:error, :not_a_websocket}, refusal("426 Upgrade Required")}
    end
  end

  defp headers(bytes, headers) do
    case :erlang.decode_packet(:httph_bin, bytes, []) do
      {:ok, {:http_header, _, _, name, value}, rest} ->
        headers(rest, Map.put(headers, String.downcase(name, :ascii), value))

      _end_or_error ->
        headers
    end
  end

  # Only browsers send an Origin, and only they act for a page that the user did not choose.
  defp allowed?(nil, _host, _origins), do: true

  defp allowed?(origin, host, nil) do
    page = host_of(origin)
    page != nil and page == host_of("//#{host}")
  end

  defp allowed?(origin, _host, origins), do: origin in origins or "*" in origins

  defp host_of(url) do
    case String.valid?(url) and URI.new(url) do
      {:ok, %URI{host: host}} when is_binary(host) -> String.downcase(host)
      _ -> nil
    end
  end

  defp refusal(status),
    do:
      "HTTP/1.1 #{status}\r\nSec-WebSocket-Version: 13\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
end
