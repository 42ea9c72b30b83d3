#pragma once

/// Marks what libonward exports; everything else in it is hidden.
#define ONWARD_API [[gnu::visibility("default")]]
