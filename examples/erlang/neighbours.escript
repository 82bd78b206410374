#!/usr/bin/env escript
%% Asks nearcast-port who is near whom, from plain Erlang.
%%
%%   escript neighbours.escript PATH/TO/nearcast-port

-spec main([string()]) -> ok.
main([Program]) ->
    Port = open_port({spawn_executable, Program}, [binary, {packet, 4}]),
    {ok, System} = call(Port, new_system, [1000, 100]),
    {ok, Ann} = call(Port, add_item_to_system, [System, 1, {0, 0, 90}]),
    {ok, _Bo} = call(Port, add_item_to_system, [System, 2, {300, 400, 90}]),
    {ok, _Cy} = call(Port, add_item_to_system, [System, 3, {9000, 0, 90}]),
    {ok, Near} = call(Port, get_cids_within_distance_from_system, [System, Ann, 500]),
    ok = call(Port, release, [System]),
    io:format("near 1: ~w~n", [Near]).

-spec call(port(), atom(), list()) -> term().
call(Port, Function, Args) ->
    Id = erlang:unique_integer(),
    port_command(Port, term_to_binary({Id, Function, Args})),
    receive
        {Port, {data, Reply}} ->
            {Id, Result} = binary_to_term(Reply),
            Result
    after 5000 -> error(timeout)
    end.
