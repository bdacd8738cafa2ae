// A browser never asks again for a module that it failed to get, as when the network changes.

import("./app.js").catch((error) => {
  console.warn(error);
  setTimeout(() => location.reload(), 2000);
});
