// What the mod leaves with the client, to know it again after a reload. See `remember` in mod/session.js.

export type WfsimSession = {
  caps: { kind: string; setting: string; text: string; limit?: number; ceiling?: number; ceilingSetting?: string }[]
  earlierUsd: number
}

declare module 'claude-code' {
  interface PluginState {
    wfsim: { session: WfsimSession }
  }
}
