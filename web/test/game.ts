import { connect, NearcastError, type Client, type Events, type Options } from "nearcast-client";

function next<Type extends keyof Events>(client: Client, type: Type): Promise<Events[Type]> {
  return new Promise((resolve) => client.on(type, resolve));
}

async function until(condition: () => boolean): Promise<void> {
  while (!condition()) await new Promise((resolve) => setTimeout(resolve, 10));
}

export async function play(url: string, cutTheLine: () => void, options: Options) {
  const walker = await connect(url, { ...options, token: "-1" });
  await next(walker, "placed");
  const watcher = await connect([url], { ...options, token: "2" });
  let [leaves, refusal] = [0, ""];
  watcher.on("leave", () => leaves++);
  await next(watcher, "enter");
  try {
    walker.walk({ x: NaN, y: 0 });
  } catch (error) {
    if (error instanceof NearcastError) refusal = error.code;
  }

  cutTheLine();
  await next(walker, "placed");
  walker.walk({ x: 0, y: 9000 });
  await until(() => watcher.others()[0].position.y > 100);
  const [seen, { velocity }] = [watcher.others().map(({ cid }) => cid), watcher.others()[0]];
  walker.leave();
  await next(watcher, "leave");
  const outcome = { refusal, seen, velocity, leaves };
  watcher.leave();
  return outcome;
}
