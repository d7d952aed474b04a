// Provides the standard iterator concepts and range access functions, as cheaply as possible.
#pragma once

// libstdc++ declares them in <string>, and the streams in its <iterator> would add a tenth to every compile time.
#include <string>
#ifndef __GLIBCXX__
#include <iterator>
#endif
