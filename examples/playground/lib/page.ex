defmodule Playground.Page do
  @moduledoc "Serves the page and the JavaScript client on loopback, with OTP's httpd."

  require Record

  Record.defrecordp(:request, :mod, Record.extract(:mod, from_lib: "inets/include/httpd.hrl"))

  @public Path.expand("../public", __DIR__)
  @client Path.expand("../../../web", __DIR__)
  @types [
    {~c"html", ~c"text/html"},
    {~c"css", ~c"text/css"},
    {~c"js", ~c"text/javascript"},
    {~c"wasm", ~c"application/wasm"}
  ]

  @spec serve(:inet.port_number()) :: :inet.port_number()
  def serve(port) do
    client =
      for name <- ~w(nearcast.js nearcast.wasm),
          do: {:alias, {~c"/#{name}", ~c"#{@client}/#{name}"}}

    place = [port: port, bind_address: {127, 0, 0, 1}, server_name: ~c"playground"]

    files = [
      server_root: ~c"#{@public}",
      document_root: ~c"#{@public}",
      directory_index: [~c"index.html"],
      mime_types: @types
    ]

    {:ok, server} =
      :inets.start(
        :httpd,
        [modules: [__MODULE__, :mod_alias, :mod_get]] ++ place ++ files ++ client
      )

    :httpd.info(server)[:port]
  end

  @doc "Tells the page the port of its gate."
  @spec unquote(:do)(tuple()) :: {:proceed | :break, list()}
  def unquote(:do)(request(request_uri: ~c"/gate")) do
    {_ip, port} = Nearcast.Gate.address(Playground.Browsers)
    {:break, [response: {200, ~c"#{port}"}]}
  end

  def unquote(:do)(request(data: data)), do: {:proceed, data}
end
