// The standard's concepts for iterators, and its access to ranges.
#pragma once

// libstdc++ declares these with its strings, and the streams in its <iterator> would add a tenth to every compile.
#include <string>
#ifndef __GLIBCXX__
#include <iterator>
#endif
