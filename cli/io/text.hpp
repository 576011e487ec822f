#pragma once

#include "core/unicode.hpp"
