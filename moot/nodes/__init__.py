"""The steps of a debate. Each is an async function of the state and a `Step`."""
